package dev.tailrace.sink.iceberg;

import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Stamp;
import java.util.Map;
import org.apache.iceberg.DataOperations;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.jspecify.annotations.Nullable;

/**
 * The table properties by which a pipeline knows its own tables, and what it last did to them. See
 * docs/formats.md.
 */
final class Marks {
  static final String STAMP = "tailrace.stamp";
  static final String PROGRESS = "tailrace.progress";

  /** In each snapshot's summary, for people and tests. */
  static final String POSITION = "tailrace.position";

  /** In the summary of a snapshot that a copy made. */
  static final String COPY = "tailrace.copy";

  static final String PIPELINE = "tailrace.pipeline";
  private static final String COMMIT = "tailrace.commit";

  /** Our last commit. Properties outlive a rollback and an expiry, so this tells the two apart. */
  record LastCommit(int version, long snapshotId, long sequenceNumber, int schemaId) {
    static final int VERSION = 1;
  }

  private Marks() {}

  static TableMetadata newTable(Schema schema, String location, String pipeline) {
    return TableMetadata.newTableMetadata(
        schema,
        PartitionSpec.unpartitioned(),
        location,
        Map.of(
            PIPELINE,
            pipeline,
            TableProperties.FORMAT_VERSION,
            "2",
            TableProperties.METADATA_DELETE_AFTER_COMMIT_ENABLED,
            "true",
            TableProperties.METADATA_PREVIOUS_VERSIONS_MAX,
            "20"));
  }

  static boolean madeBy(TableMetadata table, String pipeline) {
    return pipeline.equals(table.properties().get(PIPELINE));
  }

  static Stamp stamp(TableMetadata table) {
    return Stamp.decode(table.property(STAMP, "{}"));
  }

  static TableMetadata stamped(TableMetadata table, Stamp stamp) {
    Snapshot snapshot = table.currentSnapshot();
    LastCommit commit =
        new LastCommit(
            LastCommit.VERSION,
            snapshot.snapshotId(),
            snapshot.sequenceNumber(),
            table.currentSchemaId());
    return TableMetadata.buildFrom(table)
        .setProperties(Map.of(STAMP, stamp.encode(), COMMIT, Json.write(commit)))
        .build();
  }

  /**
   * How someone else has changed the contents since our last commit, or null if nobody has.
   * Compaction is no change. Of a changelog only a rollback counts, since its old rows are the
   * user's to delete.
   */
  static @Nullable String altered(TableMetadata table) {
    LastCommit ours = Json.read(table.property(COMMIT, "{}"), LastCommit.VERSION, LastCommit.class);
    boolean mirror = stamp(table).mode() == Mode.MIRROR;
    if (mirror && table.currentSchemaId() != ours.schemaId()) {
      return "another program changed the columns of the sink's table";
    }
    Snapshot snapshot = table.currentSnapshot();
    while (snapshot != null && snapshot.sequenceNumber() > ours.sequenceNumber()) {
      if (mirror && !DataOperations.REPLACE.equals(snapshot.operation())) {
        return "another program wrote to the sink's table";
      }
      Long parent = snapshot.parentId();
      if (parent != null && table.snapshot(parent) == null) {
        // The snapshots before this one have expired.
        return null;
      }
      snapshot = parent == null ? null : table.snapshot(parent);
    }
    return (snapshot != null && snapshot.snapshotId() == ours.snapshotId())
        ? null
        : "the sink's table was rolled back";
  }
}
