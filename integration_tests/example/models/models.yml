models:
  - name: ods_orders
    description: Orders, with readable names and codes.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
  - name: ods_order_lines
    description: Order lines, with their revenue after discount.
  - name: ods_customers
    description: Customers, without their contact details.
  - name: dwd_customers
    description: Customers, with their nation and region.
  - name: dwd_sales
    description: One row per order line, with its order, customer and brand.
  - name: dws_daily_sales
    description: Sales by day, region and market segment.
  - name: dws_brand_months
    description: Sales and returns by brand and month.
  - name: dws_customer_orders
    description: One row per customer who has ordered.
    columns:
      - name: customer_id
        data_tests: [unique]
  - name: ads_region_revenue
    description: Yearly revenue by region.
  - name: ads_brand_returns
    description: The share of each brand's lines that came back, for years with returns.
  - name: ads_segment_activity
    description: How many customers of each segment and region order, and what they spend.
