package dev.tailrace.pipeline.runtime;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.TableSelection;
import dev.tailrace.pipeline.config.TableSettings;
import dev.tailrace.pipeline.contract.Intake;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Past;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.TableStore;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A sink, and what it gets. */
public record Destination(
    String name,
    Sink sink,
    Mode mode,
    Intake intake,
    TableSelection tables,
    Duration commitInterval,
    TableSettings settings) {
  @Nullable Past past(TableId table) {
    return Past.of(settings, mode, table);
  }

  /** The sink, if it keeps mirrors that can be read back. */
  Optional<TableStore> store() {
    return (mode == Mode.MIRROR && sink instanceof TableStore store)
        ? Optional.of(store)
        : Optional.empty();
  }
}
