package dev.tailrace.source.query;

import com.zaxxer.hikari.HikariConfig;
import dev.tailrace.pipeline.contract.Fault;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.util.Map;

/**
 * Sets whatever could cut a result short, show uncommitted rows or change how a value prints. What
 * gives a query its meaning, such as the search path, the SQL dialect, the zone and the locale,
 * stays as its author's own client has it.
 */
final class SessionSettings {
  private static final String POSTGRES =
      """
      select pg_catalog.set_config(name, value, false)
      from (values ('extra_float_digits', '3'), ('IntervalStyle', 'postgres'), ('bytea_output', 'hex'),
          ('xmlbinary', 'base64'), ('quote_all_identifiers', 'off'), ('gin_fuzzy_search_limit', '0'),
          ('default_transaction_isolation', 'read committed'), ('statement_timeout', '0'),
          ('transaction_timeout', '0'), ('idle_in_transaction_session_timeout', '0')) wanted(name, value)
      where pg_catalog.current_setting(name, true) is not null""";

  // The driver cuts it at the semicolons.
  private static final String MYSQL =
      String.join(
          ";",
          "rollback and no chain no release",
          "set names utf8mb4, timestamp = default, completion_type = 'NO_CHAIN', sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_big_selects = 1, sql_auto_is_null = 0, max_sort_length = greatest(@@max_sort_length, 1024), net_write_timeout = 86400, sql_mode = trim(both ',' from replace(concat(',', @@sql_mode, ','), ',PAD_CHAR_TO_FULL_LENGTH,', ','))"
              + ", group_concat_max_len = greatest(@@group_concat_max_len, 1048576)"
              + " /*M! , max_error_count = 64, max_statement_time = 0, max_recursive_iterations = greatest(@@max_recursive_iterations, 1000), idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, system_versioning_asof = default */ /*!80000 , max_execution_time = 0 */",
          "set session transaction isolation level repeatable read");

  // By the code of MySQL's or MariaDB's warning, the limit that cut a result short.
  private static final Map<Integer, String> LIMITS =
      Map.of(
          1260,
          "group_concat_max_len",
          1301,
          "max_allowed_packet",
          1931,
          "max_recursive_iterations");

  private SessionSettings() {}

  static void apply(String url, HikariConfig pool) {
    // Their drivers would otherwise round floats, or print a value in another way once a query has
    // run often.
    if (url.matches("jdbc:(mariadb|mysql):.*")) {
      pool.addDataSourceProperty("useServerPrepStmts", "true");
      pool.addDataSourceProperty("initSql", MYSQL);
    } else if (url.startsWith("jdbc:postgresql:")) {
      pool.addDataSourceProperty("prepareThreshold", "0");
      pool.setConnectionInitSql(POSTGRES);
      // Or the first rollback would undo it.
      pool.setIsolateInternalQueries(true);
    }
  }

  /** For a result that was read to its end. MySQL and MariaDB only warn of a limit that it met. */
  static void requireWhole(ResultSet rows) throws SQLException {
    if (JdbcColumn.isMysql(rows.getStatement().getConnection())) {
      for (SQLWarning warning = rows.getWarnings();
          warning != null;
          warning = warning.getNextWarning()) {
        String limit = LIMITS.get(warning.getErrorCode());
        if (limit != null) {
          throw new Fault.Unfit(
              "the server cut its query's result short at " + limit + ". Raise that, and restart.");
        }
      }
    }
  }
}
