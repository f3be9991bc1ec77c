package dev.tailrace.sink.iceberg;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tailrace.builder.Builder;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.TableId;
import dev.tailrace.lakehouse.LocalLakehouse;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.servers.Gate;
import dev.tailrace.testkit.RandomTable;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Errors and time-outs of S3 and of a REST catalog, in the middle of a commit. */
class RemoteFaultsTest extends LakeTest {
  private static final String COMMIT = "^POST .*/tables/t$";

  @AutoClose final Gate s3 = new Gate(LocalLakehouse.shared().s3Port());
  @AutoClose final Gate catalog = new Gate(LocalLakehouse.shared().catalogPort());
  private RandomTable source;

  RemoteFaultsTest() throws IOException {
    site = Site.onRest(2);
    site.rest.putAll(
        Map.of(
            "uri",
            catalog.url(),
            "s3.endpoint",
            s3.url(),
            "rest.client.socket-timeout-ms",
            "3000",
            "http-client.apache.socket-timeout-ms",
            "3000",
            "s3.retry.num-retries",
            "1",
            "s3.retry.min-wait-ms",
            "1",
            "s3.retry.max-wait-ms",
            "2"));
  }

  @BeforeEach
  void copy() {
    source = copied(1, true);
  }

  private Outcome offer(TableCommit commit) {
    return sink().commit(List.of(commit)).get(0);
  }

  @ParameterizedTest
  @EnumSource(names = {"UNANSWERED", "ANSWERED_504"})
  void aCommitThatTimesOutButWentThroughIsDoneOnce(Gate.Trouble trouble) {
    TableCommit staged = stageChanges(List.of(window(source, 60)));
    catalog.trouble(COMMIT, trouble, 1);
    commit(staged);
    assertThat(catalog.calm()).isEqualTo(1);
    assertThat(site.table().snapshots()).hasSize(2);
    change(source, 60);
    assertRows(source.rows());
  }

  @Test
  void aCommitThatLandsAfterItsTimeOutHasAllItsFiles() throws IOException {
    TableCommit staged = stageChanges(List.of(window(source, 60)));
    catalog.trouble(COMMIT, Gate.Trouble.DELAYED, 1);
    assertThat(offer(staged)).isInstanceOf(Outcome.Unknown.class);
    assertThat(catalog.release()).singleElement().asString().contains("200");

    restart();
    stamp = sink().stored(TABLE).orElseThrow().stamp();
    assertThat(stamp).isEqualTo(staged.next());
    assertRows(source.rows());
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aCommitThatLandsAfterTheNextTryIsRefused(boolean hasRows) throws IOException {
    List<List<RandomTable.Change>> changes = hasRows ? List.of(window(source, 60)) : List.of();
    catalog.trouble(COMMIT, Gate.Trouble.DELAYED, 1);
    assertThat(offer(stageChanges(changes))).isInstanceOf(Outcome.Unknown.class);
    commit(stageChanges(changes));

    assertThat(catalog.release()).singleElement().asString().contains("409");
    assertThat(sink().stored(TABLE)).contains(new Sink.Stored(stamp, null));
    assertRows(source.rows());
  }

  @ParameterizedTest
  @CsvSource({
    "^PUT .*deletes, REFUSED",
    "^PUT .*-m\\d+\\.avro, REFUSED",
    "^PUT .*snap-, ANSWERED_504",
    "^PUT .*snap-, UNANSWERED",
    "^GET .*snap-, REFUSED"
  })
  void s3FailingDuringACommitLeavesTheTableAsItWas(String requests, Gate.Trouble trouble) {
    List<List<Object>> before = source.rows();
    Set<String> files = site.files();
    List<List<RandomTable.Change>> changes = List.of(window(source, 60));
    TableCommit staged = stageChanges(changes);
    sink().open();
    s3.trouble(requests, trouble, 1000);

    assertThat(refusal(staged)).isInstanceOf(Fault.Transient.class);
    assertThat(s3.calm()).isPositive();
    assertThat(site.files()).isEqualTo(files);
    assertRows(before);
    commit(stageChanges(changes));
    assertRows(source.rows());
  }

  @Test
  void anS3ErrorThatPassesIsRetriedWithinTheCommit() {
    TableCommit staged = stageChanges(List.of(window(source, 60)));
    s3.trouble("^PUT .*snap-", Gate.Trouble.REFUSED, 1);
    commit(staged);
    assertThat(s3.calm()).isEqualTo(1);
    assertRows(source.rows());
  }

  @Test
  void aFileThatS3CannotServeIsNotTakenForDamaged() {
    s3.trouble("^GET .*parquet", Gate.Trouble.REFUSED, 1000);
    assertThatThrownBy(() -> stageChanges(List.of(window(source, 60))))
        .isInstanceOf(Fault.Transient.class);
    try (TableStore.Scan scan = ((TableStore) sink()).scan(TABLE, Region.all());
        Builder out = Builder.unbounded(TABLE, Part.STREAM, source.schema(), allocator)) {
      assertThatThrownBy(() -> scan.read(0, column -> true, out))
          .isInstanceOf(Fault.Transient.class);
    }
  }

  @Test
  void aCommitOrANameThatTheCatalogRejectsIsThatTablesFault() {
    TableCommit staged = stageChanges(List.of(window(source, 60)));
    catalog.trouble(COMMIT, Gate.Trouble.REJECTED, 1);
    assertThat(refusal(staged)).isInstanceOf(Fault.Unfit.class);

    TableId odd = new TableId("public", "odd");
    catalog.trouble("/tables/odd|^POST .*/tables$", Gate.Trouble.REJECTED, 1000);
    assertThat(sink().stored(odd)).isEmpty();
    assertThatThrownBy(() -> stageCopy(odd, null, source.schema(), List.of()))
        .isInstanceOf(Fault.Unfit.class);

    // A table that is there is never taken for dropped.
    catalog.trouble("^GET .*/tables/t\\b", Gate.Trouble.REJECTED, 1000);
    restart();
    assertThatThrownBy(() -> sink().stored(TABLE)).isInstanceOf(Fault.Transient.class);
  }
}
