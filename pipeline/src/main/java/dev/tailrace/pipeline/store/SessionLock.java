package dev.tailrace.pipeline.store;

import dev.tailrace.pipeline.contract.Duty;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Membership;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.commons.lang3.concurrent.BasicThreadFactory;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Settles which daemon runs a pipeline by a lock in the source database, which the server frees
 * when its holder's session ends or falls silent.
 *
 * <p>Unless it is started as a standby, a daemon begins at once, so that it can report on a source
 * that is down. It steps back if it finds the lock taken.
 */
public final class SessionLock implements Membership {
  /** The server must end a session that has been idle for this long. */
  public static final int SILENCE_SECONDS = 12;

  private static final Logger LOG = LoggerFactory.getLogger(SessionLock.class);
  private static final int LOOK_SECONDS = 2;
  private static final int ANSWER_MILLIS = 8000;
  // The daemon at work loses the lock in a restart of the server too, and is to get it back first.
  private static final int FREE_LOOKS_BEFORE_TAKING = 4;

  /** The lock on one server. */
  public interface Server {
    /** A session of its own. */
    Connection connect() throws SQLException;

    /** The server's number for a session. */
    long idOf(Connection session) throws SQLException;

    /** That of the session with the lock, or 0. */
    long holder(Connection session) throws SQLException;

    /** It does not wait. */
    boolean take(Connection session) throws SQLException;

    /** Frees whatever else a silent daemon keeps the next from having. */
    default void expel(Connection session) throws SQLException {}

    Fault fault(SQLException error);
  }

  private final Server server;
  private final ScheduledExecutorService thread =
      Executors.newSingleThreadScheduledExecutor(
          BasicThreadFactory.builder().namingPattern("tailrace-lock").daemon(true).build());
  private volatile @Nullable Connection session;
  private volatile @Nullable String trouble;
  private boolean active;
  private boolean holds;
  private long lastHolder;
  private int looks;

  public SessionLock(Server server) {
    this.server = server;
  }

  @Override
  public Duty join(Role role, Listener listener) {
    active = role != Role.STANDBY;
    // A short run is spared the session.
    var unused =
        thread.scheduleWithFixedDelay(
            () -> look(role, listener),
            role == Role.ONCE ? LOOK_SECONDS : 0,
            LOOK_SECONDS,
            TimeUnit.SECONDS);
    return active ? Duty.ALONE : Duty.STANDBY;
  }

  private void look(Role role, Listener listener) {
    try {
      Optional<Duty> next = next(session(), role);
      trouble = null;
      next.filter(duty -> !thread.isShutdown()).ifPresent(listener::assign);
    } catch (SQLException | RuntimeException e) {
      disconnect();
      holds = false;
      looks = 0;
      RuntimeException error =
          e instanceof SQLException sql ? server.fault(sql) : (RuntimeException) e;
      // The daemon at work hears of the same from its pipeline.
      if (!active && !thread.isShutdown()) {
        report(error, listener);
      }
    }
    if (thread.isShutdown()) {
      disconnect();
    }
  }

  private void report(RuntimeException error, Listener listener) {
    if (!(error instanceof Fault.Transient)) {
      listener.fail(error);
    } else if (trouble == null) {
      LOG.warn("{} The standby keeps trying.", error.getMessage());
    }
    trouble = error.getMessage();
  }

  private Connection session() throws SQLException {
    Connection open = session;
    if (open == null) {
      open = server.connect();
      session = open;
      open.setNetworkTimeout(Runnable::run, ANSWER_MILLIS);
    }
    return open;
  }

  /** The new duty, if there is one. */
  private Optional<Duty> next(Connection open, Role role) throws SQLException {
    if (!active) {
      looks = server.holder(open) == 0 ? looks + 1 : 0;
      if (looks < FREE_LOOKS_BEFORE_TAKING || !server.take(open)) {
        return Optional.empty();
      }
      server.expel(open);
      hold(open);
      LOG.info("No other daemon is at work, so this one takes over.");
      return Optional.of(Duty.SUCCESSOR);
    }
    if (holds || server.take(open)) {
      hold(open);
      return Optional.empty();
    }
    // The holder may be a session that this daemon has lost, or that of one which is just ending.
    if (role == Role.ONCE || server.holder(open) == lastHolder || ++looks < 2) {
      return Optional.empty();
    }
    active = false;
    looks = 0;
    LOG.warn(
        "Another daemon runs a pipeline of this name on this source, so this one stands by. If that is a different pipeline, give this one another name.");
    return Optional.of(Duty.STANDBY);
  }

  /** The question also keeps the session alive. */
  private void hold(Connection open) throws SQLException {
    lastHolder = server.idOf(open);
    holds = true;
    active = true;
    looks = 0;
  }

  private void disconnect() {
    Connection open = session;
    session = null;
    try {
      if (open != null) {
        open.close();
      }
    } catch (SQLException alreadyBroken) {
      // The server frees the lock either way.
    }
  }

  @Override
  public @Nullable String trouble() {
    return trouble;
  }

  @Override
  public void close() {
    thread.shutdown();
    disconnect();
  }
}
