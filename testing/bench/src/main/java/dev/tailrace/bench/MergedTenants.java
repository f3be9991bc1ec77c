package dev.tailrace.bench;

import java.nio.file.Path;

/** The source of a pipeline that merges the tables of its 1,000 tenants. */
record MergedTenants(Lab lab) implements Workload {
  @Override
  public Path scratch() {
    return lab.scratch();
  }

  @Override
  public String sourceConfig() {
    return "{type: postgres, url: '%s', tables: ['tenant_*.orders']}\ntables: {'tenant_*.orders': {into: public.orders}}"
        .formatted(lab.source().url(Lab.DATABASE));
  }

  @Override
  public String debeziumConfig(int round) {
    return lab.debeziumConfig(round);
  }

  @Override
  public String rows() {
    return lab.rows();
  }
}
