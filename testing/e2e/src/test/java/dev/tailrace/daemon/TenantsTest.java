package dev.tailrace.daemon;

import dev.tailrace.testkit.TestDatabase;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A schema for each tenant. */
@Tag("long")
class TenantsTest extends RigTest {
  @Test
  void sixtyTenantsMigrateUnderLoadAndKills() throws Exception {
    try (TestDatabase replica = new TestDatabase()) {
      Tenants tenants =
          new Tenants(rig, db::connect, "tenant_", "alter table %s alter v type bigint");
      rig.configure(
          "tables: ['tenant_*.*']",
          "  replica: {type: postgres, url: '%s'}\n".formatted(replica.url()) + tenants.merge());
      tenants.run();
    }
  }
}
