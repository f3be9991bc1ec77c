package dev.tailrace.source.query;

import static java.util.Objects.requireNonNullElse;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.pool.HikariPool;
import dev.tailrace.pipeline.config.Plugins;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.store.Sql;
import java.net.URLClassLoader;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ServiceLoader;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** Sessions through whichever driver takes the URL, and the meaning of their errors. */
final class Database implements AutoCloseable {
  private final QueryConnector.Config config;
  private final Connector.Context context;
  private final String url;
  private @Nullable HikariDataSource pool;

  Database(QueryConnector.Config config, Connector.Context context) {
    this.config = config;
    this.context = context;
    this.url = config.url().strip();
  }

  private synchronized HikariDataSource pool() {
    if (pool == null) {
      ClassLoader loader =
          new URLClassLoader(Plugins.jars(context.plugins()), Database.class.getClassLoader());
      pool = Plugins.with(loader, () -> open(loader));
    }
    return pool;
  }

  private HikariDataSource open(ClassLoader loader) {
    HikariConfig settings = new HikariConfig();
    settings.setDriverClassName(driver(loader).getClass().getName());
    settings.setJdbcUrl(url);
    settings.setUsername(config.user());
    settings.setPassword(config.password());
    // Some drivers read a result a piece at a time only inside a transaction.
    settings.setAutoCommit(false);
    settings.setMaximumPoolSize(context.parallelism() + 2);
    settings.setMinimumIdle(0);
    settings.setIdleTimeout(Duration.ofMinutes(1).toMillis());
    settings.setConnectionTimeout(Duration.ofSeconds(10).toMillis());
    try {
      return new HikariDataSource(settings);
    } catch (HikariPool.PoolInitializationException e) {
      throw fault(
          e.getCause() instanceof SQLException cause ? cause : new SQLException(e.getMessage()));
    }
  }

  private Driver driver(ClassLoader loader) {
    for (Driver driver : ServiceLoader.load(Driver.class, loader)) {
      try {
        if (driver.acceptsURL(url)) {
          return driver;
        }
      } catch (SQLException e) {
        throw fault(e);
      }
    }
    throw new Fault.Usage(
        "source.url: no JDBC driver takes this URL. Check it, or put the driver's jar in "
            + context.plugins()
            + ".");
  }

  /** A session from the pool, to be closed. */
  Connection borrow() throws SQLException {
    return pool().getConnection();
  }

  /** Closing a result that was not read to its end may first read the rest. */
  void evict(Connection borrowed) {
    try {
      borrowed.abort(Runnable::run);
    } catch (SQLException unsupported) { // The pool closes it.
    }
    pool().evictConnection(borrowed);
  }

  <T> T with(Sql.Work<T> work) {
    try (Connection connection = borrow()) {
      return work.run(connection);
    } catch (SQLException e) {
      throw fault(e);
    }
  }

  /** An error in a query or its data concerns that table alone. */
  Fault fault(SQLException error) {
    SQLException cause = error.getCause() instanceof SQLException inner ? inner : error;
    String message =
        Stream.of(url, config.password())
            .filter(secret -> secret != null && !secret.isEmpty())
            .reduce(
                String.valueOf(cause.getMessage()),
                (text, secret) -> text.replace(secret, "(hidden)"))
            .strip()
            .replaceAll("\\s*\\R\\s*", " ")
            .replaceFirst("\\.?$", ".");
    return switch (StringUtils.left(
        requireNonNullElse(
            cause.getSQLState(),
            cause.getClass().getSimpleName().equals("SQLiteException") ? "42" : ""),
        2)) {
      case "28" ->
          new Fault.Fatal("The database: " + message + " Check source.user and source.password.");
      case "21", "22", "3F", "42" -> new Fault.Unfit("its query failed: " + message);
      default -> new Fault.Transient("The database: " + message);
    };
  }

  @Override
  public synchronized void close() {
    if (pool != null) {
      pool.close();
    }
  }
}
