# Every key. docs/config.md describes them.
name: shop
source:
  type: postgres
  url: postgresql://app:${PGPASSWORD}@localhost:5432/shop?sslmode=prefer
  tables: [public.*, sales."Order Lines"]
  exclude: [public.*_backup]
  log_budget: 5GB
  # publication: made_by_the_dba
sinks:
  lake: {type: iceberg, warehouse: ./lake}
  dry_run: {type: discard}
tables:
  public.readings:
    columns:
      score: {as: text} # this numeric(6, 2) may hold NaN
batch: {max_rows: 65536, max_bytes: 8MB}
commit_interval: 10s
memory: 256MB
state_dir: .tailrace/shop
