package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.TableId;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** A queue of orders. The budget bounds its batches, and the number of tables bounds the rest. */
final class Orders {
  private final Budget budget;
  private final Mailbox<Order> queue = new Mailbox<>();

  Orders(Budget budget) {
    this.budget = budget;
  }

  void add(Order order) {
    if (order instanceof Order.Write write) {
      budget.queued(write.batch());
    }
    queue.add(order);
  }

  boolean isEmpty() {
    return queue.isEmpty();
  }

  /** Hands over the next order, if there is one, and then releases its batch. */
  boolean next(Consumer<Order> reader) {
    Order order = queue.poll();
    if (order == null) {
      return false;
    }
    try {
      reader.accept(order);
    } finally {
      release(order);
    }
    return true;
  }

  Optional<Order.Publish> nextIfPublish() {
    return queue.poll(Order.Publish.class, any -> true);
  }

  /**
   * Hands over a write together with those for other tables that come right after it, up to a
   * number, and then releases their batches.
   */
  void withNextWrites(Order.Write first, int most, Consumer<List<Order.Write>> reader) {
    List<Order.Write> writes = new ArrayList<>(List.of(first));
    Set<TableId> tables = new HashSet<>(Set.of(first.batch().table()));
    Stream.generate(() -> queue.poll(Order.Write.class, next -> tables.add(next.batch().table())))
        .limit(most - 1)
        .takeWhile(Optional::isPresent)
        .forEach(next -> writes.add(next.orElseThrow()));
    try {
      reader.accept(writes);
    } finally {
      writes.stream().skip(1).forEach(this::release);
    }
  }

  /**
   * Frees every batch that waits. No table may stay attached without its batches, so {@code first}
   * must detach them all.
   */
  void shed(Order first) {
    queue
        .withdraw(order -> order instanceof Order.Write || order instanceof Order.Attach, first)
        .forEach(this::release);
  }

  private void release(Order order) {
    if (order instanceof Order.Write write) {
      budget.dequeued(write.batch());
      write.batch().close();
    }
  }

  void await(Duration most) throws InterruptedException {
    queue.await(most);
  }
}
