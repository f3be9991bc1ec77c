package dev.tailrace.builder;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.junit.jupiter.api.Test;

class BatchCodecTest extends Fixture {
  private Batch decode(byte[] bytes) {
    return own(BatchCodec.decode(bytes, At::of, allocator));
  }

  @Test
  void shortAlteredOrTrailingBytesAreAnError() {
    byte[] bytes = BatchCodec.encode(own(changes()));
    List<byte[]> damaged =
        new ArrayList<>(
            List.of(
                Arrays.copyOf(bytes, bytes.length + 1),
                ByteBuffer.allocate(2 * bytes.length).put(bytes).put(bytes).array()));
    for (int i = 0; i < bytes.length; i++) {
      byte[] altered = bytes.clone();
      altered[i] ^= (byte) (1 << (i % 8));
      damaged.addAll(List.of(altered, Arrays.copyOf(bytes, i)));
    }
    damaged.forEach(
        bad -> assertThatThrownBy(() -> decode(bad)).isInstanceOf(DamagedBatchException.class));
  }

  @Test
  void signalsCursorsKeysAndTypesComeBack() {
    Origin origin = new Origin(TABLE, new Part(3), 9, new At(4), "page é");
    for (Signal signal :
        List.of(
            new Signal.Barrier(),
            new Signal.Truncate(commit(4), 2),
            new Signal.NewShape("why"),
            new Signal.Drained(7))) {
      Batch back = decode(BatchCodec.encode(Batch.control(origin, signal)));
      assertThat(List.of(back.origin(), back.signal())).containsExactly(origin, signal);
    }
    TableSchema schema =
        new TableSchema(
            List.of(
                ColumnSpec.of("port", LogicalType.PORT),
                new ColumnSpec(
                    "m",
                    DataType.listOf(DataType.of(Kind.STRING)),
                    "enum",
                    new NativeType("moods", "mood[]", List.of("a,b", "")))),
            List.of(1, 0));
    assertThat(
            decode(BatchCodec.encode(own(Batch.fromRows(TABLE, schema, List.of(), allocator))))
                .schema())
        .isEqualTo(schema);
  }

  @Test
  void arrowsOwnReaderReadsTheStream() throws IOException {
    try (ArrowStreamReader reader =
        new ArrowStreamReader(
            new ByteArrayInputStream(BatchCodec.encode(own(changes()))), allocator)) {
      assertThat(reader.loadNextBatch()).isTrue();
      assertThat(reader.getVectorSchemaRoot().getVector(0)).hasToString("[1, 3, 4]");
      assertThat(reader.loadNextBatch()).isFalse();
    }
  }
}
