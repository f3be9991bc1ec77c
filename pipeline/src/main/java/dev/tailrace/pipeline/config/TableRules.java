package dev.tailrace.pipeline.config;

import java.util.List;

/** What the config's {@code tables:} section asks of a source's decoder. */
public record TableRules(List<AsText> asText) {

  /** Carry this column as the text that the server prints. */
  public record AsText(TablePattern tables, String column) {}
}
