package dev.tailrace.examples;

import dev.tailrace.daemon.embed.Tailrace;
import java.nio.file.Path;

/** Prints all that is new since its last run. */
public final class PrintChanges {
  private PrintChanges() {}

  public static void main(String[] arguments) {
    try (Tailrace tailrace =
        Tailrace.start(
            Path.of(arguments[0]),
            (table, rows) -> System.out.println(table + "\n" + rows.contentToTSVString()))) {
      tailrace.drain();
    }
  }
}
