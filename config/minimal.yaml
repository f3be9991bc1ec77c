# Mirrors every table of one database into ./lake.
#   DATABASE_URL=postgresql://user:password@localhost/shop bin/tailrace run config/minimal.yaml
name: shop
source:
  type: postgres
  url: ${DATABASE_URL}
sinks:
  lake: {type: iceberg, warehouse: ./lake}
