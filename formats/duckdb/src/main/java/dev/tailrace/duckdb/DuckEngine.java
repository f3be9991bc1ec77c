package dev.tailrace.duckdb;

import dev.tailrace.pipeline.store.Sql;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.Properties;
import org.duckdb.DuckDBDriver;

/** Starts DuckDB in this process, with nothing left to the machine that could change a result. */
public final class DuckEngine {
  private DuckEngine() {}

  /**
   * An engine with no database but one in memory.
   *
   * @param spill the folder for what does not fit in memory
   */
  public static Connection start(Path spill, Map<String, String> more) throws SQLException {
    Properties settings = new Properties();
    settings.put("autoinstall_known_extensions", "false");
    settings.put("autoload_known_extensions", "false");
    settings.put("temp_directory", spill.toString());
    settings.putAll(more);
    Connection engine = new DuckDBDriver().connect("jdbc:duckdb:", settings);
    try {
      // The one setting of a result that DuckDB takes from the machine.
      Sql.execute(engine, "set global timezone = 'UTC'");
      return engine;
    } catch (SQLException e) {
      engine.close();
      throw e;
    }
  }
}
