package dev.tailrace.pipeline.runtime;

import dev.tailrace.pipeline.config.TableSelection;
import dev.tailrace.pipeline.contract.Intake;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Sink;
import java.time.Duration;

/** A sink, and what it gets. */
public record Destination(
    String name,
    Sink sink,
    Mode mode,
    Intake intake,
    TableSelection tables,
    Duration commitInterval) {}
