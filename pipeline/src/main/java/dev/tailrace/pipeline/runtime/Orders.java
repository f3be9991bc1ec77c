package dev.tailrace.pipeline.runtime;

import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;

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
    return queue.poll(Order.Publish.class);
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
