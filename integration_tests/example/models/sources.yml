sources:
  - name: raw
    description: The TPC-H tables, as an order system would write them.
    config:
      meta:
        change_capture: "{{ var('change_capture', 'stream') }}"
    tables:
      - name: orders
      - name: lineitem
      - name: customer
      - name: part
      - name: nation
      - name: region
