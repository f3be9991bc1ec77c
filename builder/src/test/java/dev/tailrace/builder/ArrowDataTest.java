package dev.tailrace.builder;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.TinyIntVector;
import org.apache.arrow.vector.UInt8Vector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.RunEndEncodedVector;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.junit.jupiter.api.Test;

class ArrowDataTest extends Fixture {
  private VarCharVector strings(Map<String, String> metadata, String... values) {
    VarCharVector vector =
        own(
            new VarCharVector(
                "s", new FieldType(true, ArrowType.Utf8.INSTANCE, null, metadata), allocator));
    IntStream.range(0, values.length).forEach(i -> vector.setSafe(i, values[i].getBytes(UTF_8)));
    vector.setValueCount(values.length);
    return vector;
  }

  @Test
  void flattenMakesDictionaryAndRunEndColumnsPlainAndSharesTheOthers() {
    DictionaryEncoding encoding = new DictionaryEncoding(7, false, new ArrowType.Int(8, true));
    TinyIntVector codes =
        own(
            new TinyIntVector(
                "coded", new FieldType(true, encoding.getIndexType(), encoding), allocator));
    codes.setSafe(0, 1);
    codes.setSafe(2, 0);
    codes.setValueCount(3);
    RunEndEncodedVector constant =
        own(
            (RunEndEncodedVector)
                new Field(
                        "constant",
                        FieldType.notNullable(ArrowType.RunEndEncoded.INSTANCE),
                        List.of(
                            Field.notNullable("run_ends", new ArrowType.Int(32, true)),
                            Field.nullable("values", new ArrowType.Int(64, true))))
                    .createVector(allocator));
    ((IntVector) constant.getRunEndsVector()).setSafe(0, 3);
    ((BigIntVector) constant.getValuesVector()).setSafe(0, 42);
    constant.getChildrenFromFields().forEach(child -> child.setValueCount(1));
    constant.setValueCount(3);
    VarCharVector plain = strings(null, "a", "b", "c");
    VectorSchemaRoot root = VectorSchemaRoot.of(codes, constant, plain);
    DictionaryProvider dictionaries =
        new DictionaryProvider.MapDictionaryProvider(
            new Dictionary(strings(null, "x", "y"), encoding));

    Batch flat = own(ArrowData.view(TABLE, root, dictionaries).flatten(allocator));
    assertThat(describe(flat)).containsExactly("y|42|a", "null|42|b", "x|42|c");
    assertThat(flat.column(2).values().memoryAddress()).isEqualTo(plain.getDataBufferAddress());

    assertThatThrownBy(() -> ArrowData.wrap(TABLE, root, allocator))
        .hasMessage("column \"coded\": its dictionary was not given");
    codes.set(0, 2);
    assertThatThrownBy(() -> ArrowData.view(TABLE, root, dictionaries))
        .hasMessageContaining("\"coded\"");
  }

  @Test
  void dataThatBreaksARuleIsRefusedByColumn() {
    VarCharVector torn = strings(null, "a", "b");
    torn.getOffsetBuffer().setInt(4, 1 << 30);
    Map.of(
            VectorSchemaRoot.of(torn), "column \"s\"",
            VectorSchemaRoot.of(strings(null, "a"), strings(null, "a", "b")), "equal length",
            VectorSchemaRoot.of(strings(Map.of("tailrace.logical", "ipv4"), "256.0.0.1")),
                "no ipv4",
            VectorSchemaRoot.of(own(new UInt8Vector("u", allocator))), "cast it first")
        .forEach(
            (root, message) ->
                assertThatThrownBy(() -> ArrowData.wrap(TABLE, root, allocator))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContaining(message));
  }
}
