-- PostgreSQL takes this file too, which is how the expected descriptions can be checked against it.
CREATE TYPE tier AS ENUM ('basic', 'gold');
CREATE SEQUENCE order_ids START 100;
CREATE TABLE customers (
    id integer PRIMARY KEY,
    email text NOT NULL UNIQUE,
    tier tier,
    tags text[],
    joined date
);
CREATE TABLE orders (
    id bigint PRIMARY KEY DEFAULT nextval('order_ids'),
    customer_id integer NOT NULL REFERENCES customers (id),
    amount numeric(12, 2) CHECK (amount >= 0),
    paid boolean DEFAULT false,
    placed_at timestamptz
);
CREATE INDEX orders_by_time ON orders (placed_at, customer_id);
CREATE VIEW paid_orders AS SELECT id, amount FROM orders WHERE paid;
COMMENT ON TABLE orders IS 'One row for each order';
COMMENT ON COLUMN orders.amount IS 'In euros';
CREATE SCHEMA sales;
CREATE TABLE sales."Order Lines" (
    "Order" bigint,
    line smallint,
    weight double precision,
    details json,
    photo bytea,
    token uuid,
    PRIMARY KEY (line, "Order")
);
INSERT INTO customers VALUES
    (1, 'ada@example.com', 'gold', ARRAY['early', 'a,b'], '2024-02-29'),
    (2, 'zoë@example.com', NULL, NULL, NULL);
INSERT INTO orders VALUES
    (1, 1, 10.50, true, '2025-01-01 10:00:00+00'),
    (2, 1, 4.25, false, '2025-01-02 11:30:00+00'),
    (3, 2, 100, true, NULL);
