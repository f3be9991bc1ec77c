package dev.tailrace.testkit.sim;

import dev.tailrace.pipeline.contract.Fault;
import java.util.Random;

/** Decides, from the seed, when a call to the source or a sink goes wrong. */
final class Chaos {
  /** The process dies here. It is an Error, so that the runtime cannot catch it. */
  static final class Crash extends Error {}

  final Random random;
  private boolean on = true;

  Chaos(long seed) {
    this.random = new Random(seed);
  }

  void stop() {
    on = false;
  }

  boolean oneIn(int odds) {
    return on && random.nextInt(odds) == 0;
  }

  void maybeCrash() {
    if (oneIn(150)) {
      throw new Crash();
    }
  }

  void maybeFail() {
    if (oneIn(100)) {
      throw new Fault.Transient("the connection was lost.");
    }
  }
}
