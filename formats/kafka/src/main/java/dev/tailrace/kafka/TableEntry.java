package dev.tailrace.kafka;

import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Stamp;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What the state topic has of one table.
 *
 * @param keySchema the schema in the keys of a topic that was taken over, to the letter
 * @param stamp null while the topic is only claimed
 * @param pending what is yet to be sent of the commit that the stamp tells of
 * @param published what a reader may read
 */
public record TableEntry(
    int version,
    String pipeline,
    Format format,
    TableId table,
    String topic,
    String topicId,
    @Nullable String keySchema,
    @Nullable Stamp stamp,
    @Nullable Pending pending,
    @Nullable Published published) {
  public static final int VERSION = 1;

  /**
   * A commit that takes several transactions.
   *
   * @param files in the sink's state folder
   * @param sent how many of their records are in the topic
   * @param first the offset of the first of those, or -1
   * @param copies whether the commit ends with a copy
   */
  public record Pending(List<String> files, long sent, long first, boolean copies) {}

  /**
   * The whole commits in a topic of Arrow batches.
   *
   * @param copy differs for each copy
   * @param copyStart where the commit with the latest copy starts
   * @param copyEnd where it ends
   * @param end where the last commit ends
   */
  public record Published(
      TableSchema schema,
      boolean logsOldRows,
      boolean upserts,
      String copy,
      long copyStart,
      long copyEnd,
      long end) {}

  public TableEntry with(@Nullable Stamp next, @Nullable Pending rest, @Nullable Published whole) {
    return new TableEntry(
        version, pipeline, format, table, topic, topicId, keySchema, next, rest, whole);
  }
}
