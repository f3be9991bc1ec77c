package dev.tailrace.source.postgres;

import dev.tailrace.pipeline.store.Sql;
import java.sql.Connection;
import java.sql.SQLException;

/** Who runs the server, which decides how a setting or a right is changed. */
enum Hosting {
  OWN,
  RDS,
  CLOUD_SQL,
  AZURE;

  /** Each service is known by a role that it makes. */
  static Hosting of(Connection connection) throws SQLException {
    return valueOf(
        Sql.one(
            connection,
            "select case when to_regrole('rds_replication') is not null then 'RDS' when to_regrole('cloudsqlsuperuser') is not null then 'CLOUD_SQL' when to_regrole('azure_pg_admin') is not null then 'AZURE' else 'OWN' end",
            row -> row.getString(1)));
  }

  String enableDecoding() {
    return switch (this) {
      case RDS -> set("rds.logical_replication", "1", true);
      case CLOUD_SQL -> set("cloudsql.logical_decoding", "on", true);
      case OWN, AZURE -> set("wal_level", "logical", true);
    };
  }

  String set(String setting, String value, boolean restart) {
    String then = restart ? ", then restart the server:\n  " : ":\n  ";
    return switch (this) {
      case OWN ->
          "Run this as a superuser"
              + then
              + "ALTER SYSTEM SET "
              + setting
              + " = "
              + value
              + ";"
              + (restart ? "" : " SELECT pg_reload_conf();");
      case RDS ->
          "On RDS, set this in the parameter group (on Aurora, the cluster's)"
              + then
              + setting
              + " = "
              + value;
      case CLOUD_SQL ->
          "On Cloud SQL, add this to the instance's database flags" + then + setting + "=" + value;
      case AZURE ->
          "On Azure, run this"
              + then
              + "az postgres flexible-server parameter set --resource-group GROUP --server-name SERVER --name "
              + setting
              + " --value "
              + value;
    };
  }

  /** The role's name is quoted. */
  String allowReplication(String role) {
    return switch (this) {
      case OWN -> "Run this as a superuser:\n  ALTER ROLE " + role + " REPLICATION;";
      case RDS -> "Run this as the master user:\n  GRANT rds_replication TO " + role + ";";
      case CLOUD_SQL ->
          "Run this as a member of cloudsqlsuperuser:\n  ALTER ROLE " + role + " REPLICATION;";
      case AZURE ->
          "Run this as the server's administrator:\n  ALTER ROLE " + role + " REPLICATION;";
    };
  }
}
