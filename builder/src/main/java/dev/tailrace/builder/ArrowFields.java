package dev.tailrace.builder;

import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.DateUnit;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;

/**
 * Column specs as Arrow fields, and back. What Arrow has no type for is in the field's metadata.
 */
final class ArrowFields {
  private static final String LOGICAL = "tailrace.logical";
  private static final String NATIVE = "tailrace.native";
  private static final String ENGINE = NATIVE + ".engine";
  private static final String BASE = NATIVE + ".base";
  private static final String STRUCTURE = NATIVE + ".structure";
  private static final String LABELS = NATIVE + ".labels";

  private ArrowFields() {}

  static Field toArrow(ColumnSpec spec) {
    Map<String, String> metadata = new HashMap<>();
    metadata.compute(LOGICAL, (key, none) -> spec.logical());
    NativeType original = spec.nativeType();
    if (original != null) {
      metadata.put(NATIVE, original.spelling());
      metadata.put(ENGINE, original.engine());
      metadata.compute(BASE, (key, none) -> original.base());
      metadata.compute(STRUCTURE, (key, none) -> original.structure());
      List<String> labels = original.labels();
      if (labels != null) {
        metadata.put(LABELS, String.valueOf(labels.size()));
        IntStream.range(0, labels.size())
            .forEach(i -> metadata.put(LABELS + "." + i, labels.get(i)));
      }
    }
    List<Field> children = spec.children().stream().map(ArrowFields::toArrow).toList();
    if (spec.type().kind() == Kind.MAP) {
      List<Field> entry = children.get(0).getChildren();
      children =
          List.of(
              required(
                  children.get(0),
                  List.of(required(entry.get(0), entry.get(0).getChildren()), entry.get(1))));
    }
    return new Field(
        spec.name(), new FieldType(true, arrowType(spec.type()), null, metadata), children);
  }

  private static Field required(Field field, List<Field> children) {
    return new Field(
        field.getName(),
        new FieldType(false, field.getType(), null, field.getMetadata()),
        children);
  }

  private static ArrowType arrowType(DataType type) {
    return switch (type.kind()) {
      case BOOLEAN -> ArrowType.Bool.INSTANCE;
      case INT16, INT32, INT64 -> new ArrowType.Int(type.kind().width() * Byte.SIZE, true);
      case FLOAT32 -> new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE);
      case FLOAT64 -> new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
      case DECIMAL -> new ArrowType.Decimal(type.precision(), type.scale(), 128);
      case STRING -> ArrowType.Utf8.INSTANCE;
      case BYTES -> ArrowType.Binary.INSTANCE;
      case DATE -> new ArrowType.Date(DateUnit.DAY);
      case TIME ->
          new ArrowType.Time(org.apache.arrow.vector.types.TimeUnit.MICROSECOND, Long.SIZE);
      case TIMESTAMP ->
          new ArrowType.Timestamp(
              org.apache.arrow.vector.types.TimeUnit.MICROSECOND, type.utc() ? "UTC" : null);
      case LIST -> ArrowType.List.INSTANCE;
      case STRUCT -> ArrowType.Struct.INSTANCE;
      case MAP -> new ArrowType.Map(false);
      case VECTOR -> new ArrowType.FixedSizeList(type.length());
    };
  }

  /** Throws {@link IllegalArgumentException} for a type that no column has. */
  static ColumnSpec fromArrow(Field field) {
    Map<String, String> metadata = field.getMetadata();
    String spelling = metadata.get(NATIVE);
    String labels = metadata.get(LABELS);
    return new ColumnSpec(
        field.getName(),
        dataType(field),
        metadata.get(LOGICAL),
        spelling == null
            ? null
            : new NativeType(
                metadata.getOrDefault(ENGINE, ""),
                spelling,
                metadata.get(BASE),
                labels == null
                    ? null
                    : IntStream.range(0, Integer.parseInt(labels))
                        .mapToObj(i -> requireNonNull(metadata.get(LABELS + "." + i)))
                        .toList(),
                metadata.get(STRUCTURE)));
  }

  private static DataType dataType(Field field) {
    ArrowType arrow = field.getType();
    List<ColumnSpec> children = field.getChildren().stream().map(ArrowFields::fromArrow).toList();
    if (field.getDictionary() != null) {
      throw new IllegalArgumentException(
          "field \""
              + field.getName()
              + "\" has a dictionary, which only a top-level column may have; decode it first");
    }
    if (arrow instanceof ArrowType.Struct) {
      return DataType.structOf(children);
    }
    if (arrow instanceof ArrowType.List) {
      return DataType.listOf(children.get(0).type());
    }
    if (arrow instanceof ArrowType.Map) {
      List<ColumnSpec> entry = children.get(0).children();
      return DataType.mapOf(entry.get(0).type(), entry.get(1).type());
    }
    if (arrow instanceof ArrowType.FixedSizeList list
        && children.get(0).type().kind() == Kind.FLOAT32) {
      return DataType.vector(list.getListSize());
    }
    if (arrow instanceof ArrowType.Decimal decimal && decimal.getBitWidth() == 128) {
      return DataType.decimal(decimal.getPrecision(), decimal.getScale());
    }
    // With any zone, Arrow counts from the same instant.
    if (arrow instanceof ArrowType.Timestamp time
        && time.getTimezone() != null
        && time.getUnit() == org.apache.arrow.vector.types.TimeUnit.MICROSECOND) {
      return DataType.INSTANT;
    }
    return Arrays.stream(Kind.values())
        .filter(kind -> !kind.isNested() && kind != Kind.DECIMAL)
        .map(DataType::of)
        .filter(type -> arrowType(type).equals(arrow))
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "field \""
                        + field.getName()
                        + "\" has the Arrow type "
                        + arrow
                        + ", which no column has; cast it first"));
  }
}
