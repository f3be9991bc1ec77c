package dev.tailrace.pgwire;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tailrace.pgwire.RowTrimmer.Use;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class RowTrimmerTest {
  private static final int LIMIT = 100_000;

  /** Each cell is filled with its column's number. */
  private static byte[] row(int... lengths) {
    ByteBuffer row = ByteBuffer.allocate(1 << 20).putShort((short) lengths.length);
    for (int column = 0; column < lengths.length; column++) {
      byte[] value = new byte[Math.max(lengths[column], 0)];
      Arrays.fill(value, (byte) column);
      row.putInt(lengths[column]).put(value);
    }
    return Arrays.copyOf(row.array(), row.position());
  }

  private static RowTrimmer trimmer(byte[] message) {
    return new RowTrimmer(
        new DataInputStream(new ByteArrayInputStream(message))::readFully, message.length, LIMIT);
  }

  private static byte[] trim(byte[] message, Use... uses) throws IOException {
    RowTrimmer trimmer = trimmer(message);
    trimmer.copyRow(column -> uses[column]);
    return trimmer.finish();
  }

  @Test
  void valuesUpToTheLimitStayAndHexCountsByItsBytes() throws IOException {
    byte[] message = row(8, 40_000, -1, 120_002);
    assertThat(trim(message, Use.PLAIN, Use.PLAIN, Use.PLAIN, Use.HEX)).isEqualTo(message);
  }

  @Test
  void theValueThatPassesTheLimitIsLeftOutAndAKeyAfterItStays() throws IOException {
    byte[] trimmed = trim(row(40_000, 60_001, 8), Use.PLAIN, Use.PLAIN, Use.PLAIN);
    assertThat(trimmed).isEqualTo(row(40_000, -60_001, 8));
    Tuple tuple = new Tuple(3);
    tuple.readCopy(trimmed, 0, trimmed.length);
    assertThat(List.of(tuple.isOmitted(0), tuple.isOmitted(1), tuple.isOmitted(2)))
        .containsExactly(false, true, false);
  }

  @Test
  void aValueThatIsNotReadIsLeftOutAndDoesNotCount() throws IOException {
    assertThat(trim(row(500_000, LIMIT), Use.UNREAD, Use.PLAIN)).isEqualTo(row(-500_000, LIMIT));
  }

  @Test
  void aLineMayBeTwiceTheLimitSinceEachByteMayBeEscaped() throws IOException {
    assertThat(trimmer(new byte[2 * LIMIT + 100]).textRow()).hasSize(2 * LIMIT + 100);
    assertThat(trimmer(new byte[3 * LIMIT]).textRow()).isEmpty();
  }

  @Test
  void aMessageThatIsNotAsLongAsItsCellsIsAnError() {
    byte[] message = row(20_000);
    for (byte[] damaged :
        List.of(
            Arrays.copyOf(message, message.length - 1),
            Arrays.copyOf(message, message.length + 1),
            row(-20_000))) {
      assertThatThrownBy(() -> trim(damaged, Use.PLAIN))
          .hasMessage("a message is not as long as its parts");
    }
  }
}
