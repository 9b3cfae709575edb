"""The four-layer example as dbt `incremental` models, for sources that only gain orders.

Row-level models append the orders past a high-water mark, which is a literal so that scans skip to it. Summaries
merge the totals of those orders into their own. The customer models are left alone, and the top layer is rebuilt.
"""

from benchmarks.models import layers, rendered


def statements(schema: str, mark: int) -> list[str]:
    """What brings the tables up to date, if they hold the orders up to `mark`."""
    sql = {name: rendered(text, schema) for name, text in layers().items()}

    def past_mark(model: str, *parents: str) -> str:
        text = sql[model]
        for parent in parents:
            text = text.replace(f"{schema}.{parent}", f"(from {schema}.{parent} where order_id > {mark})")
        return text

    def merged(model: str, parent: str, keys: str, **columns: str) -> str:
        updates = ", ".join(f"{name} = {value.replace('$', name)}" for name, value in columns.items())
        return (
            f"merge into {schema}.{model} as held using ({past_mark(model, parent)}) as batch using ({keys}) "
            f"when matched then update set {updates} when not matched then insert"
        )

    added = "held.$ + batch.$"
    return [
        *(
            f"insert into {schema}.{model} from ({sql[model]}) where order_id > {mark}"
            for model in ("ods_orders", "ods_order_lines")
        ),
        f"insert into {schema}.dwd_sales {past_mark('dwd_sales', 'ods_orders', 'ods_order_lines')}",
        merged(
            "dws_daily_sales",
            "dwd_sales",
            "order_date, region, segment",
            line_count=added,
            revenue=added,
            urgent_revenue=f"coalesce({added}, held.$, batch.$)",
        ),
        merged(
            "dws_brand_months",
            "dwd_sales",
            "brand, order_month",
            line_count=added,
            returned_lines=added,
            revenue=added,
            average_quantity="(held.$ * held.line_count + batch.$ * batch.line_count) "
            "/ (held.line_count + batch.line_count)",
        ),
        merged(
            "dws_customer_orders",
            "ods_orders",
            "customer_id",
            order_count=added,
            open_orders=added,
            lifetime_value=added,
            first_order_date="least(held.$, batch.$)",
            last_order_date="greatest(held.$, batch.$)",
        ),
        *(f"create or replace table {schema}.{name} as {text}" for name, text in sql.items() if name.startswith("ads")),
    ]
