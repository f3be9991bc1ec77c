package dev.tailrace.pipeline.contract;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A daemon's place among those that run one pipeline, as the source's own server keeps it. It only
 * spares them from getting in each other's way: what keeps a sink exact is its conditional commit.
 */
public interface Membership extends AutoCloseable {
  /** How a process was started. */
  enum Role {
    /** It catches up and ends, and takes orders from nobody. */
    ONCE,
    DAEMON,
    /** It waits until no other daemon is at work. */
    STANDBY
  }

  /** Called on a thread of the membership. */
  interface Listener {
    /** Returns once nothing is done that the duty lacks. */
    void assign(Duty duty);

    /** No more duties will follow. */
    void fail(RuntimeException error);
  }

  /** Returns at once, with the duty to begin with. */
  Duty join(Role role, Listener listener);

  /** Why the server is being tried again, if it is. */
  @Nullable String trouble();

  /** The workers, as they were last seen. */
  default @Nullable Roster roster() {
    return null;
  }

  /** In place of joining: asks who the workers are. */
  default Optional<Roster> lookUp() {
    return Optional.empty();
  }

  /** Gives the duty up. */
  @Override
  void close();
}
