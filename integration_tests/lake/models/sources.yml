sources:
  - name: lake
    tables:
      - name: orders
        meta:
          format: delta
          location: "{{ env_var('LAKE_DIRECTORY') }}/orders"
        columns:
          - name: order_id
            data_tests: [unique, not_null]
      - name: products
        meta:
          format: iceberg
          location: "{{ env_var('LAKE_DIRECTORY') }}/products"
      - name: returns
        meta:
          external_location: "{{ env_var('LAKE_DIRECTORY') }}/returns/*.csv"
