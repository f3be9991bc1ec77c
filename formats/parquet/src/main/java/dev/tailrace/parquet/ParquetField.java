package dev.tailrace.parquet;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import java.math.BigInteger;
import java.util.List;
import java.util.Objects;
import org.apache.parquet.format.ConvertedType;
import org.apache.parquet.format.DateType;
import org.apache.parquet.format.DecimalType;
import org.apache.parquet.format.FieldRepetitionType;
import org.apache.parquet.format.ListType;
import org.apache.parquet.format.LogicalType;
import org.apache.parquet.format.MicroSeconds;
import org.apache.parquet.format.SchemaElement;
import org.apache.parquet.format.StringType;
import org.apache.parquet.format.TimeType;
import org.apache.parquet.format.TimeUnit;
import org.apache.parquet.format.TimestampType;
import org.apache.parquet.format.Type;

/**
 * A column of a file: a value, or a list of values that may be null. Types map as Iceberg
 * specifies.
 *
 * @param leafId the id of a list's element; for any other column, the same as {@code id}
 */
public record ParquetField(int id, int leafId, String name, DataType type, boolean required) {
  /** For a file whose columns are known by name alone. */
  public static final int NO_ID = -1;

  public ParquetField {
    if (type.kind().isNested()
        && (type.kind() != Kind.LIST || requireNonNull(type.element()).kind().isNested())) {
      throw new IllegalArgumentException(
          "column \""
              + name
              + "\" is a "
              + type
              + ", and only lists of plain values can be written");
    }
  }

  boolean isList() {
    return type.element() != null;
  }

  DataType leaf() {
    return Objects.requireNonNullElse(type.element(), type);
  }

  /**
   * The definition level of a cell that is not null. An empty list has it, a null element one more,
   * a value two.
   */
  int presentLevel() {
    return required ? 0 : 1;
  }

  int valueLevel() {
    return presentLevel() + (isList() ? 2 : 0);
  }

  List<String> path() {
    return isList() ? List.of(name, "list", "element") : List.of(name);
  }

  Type physical() {
    return switch (leaf().kind()) {
      case BOOLEAN -> Type.BOOLEAN;
      case INT16, INT32, DATE -> Type.INT32;
      case INT64, TIME, TIMESTAMP -> Type.INT64;
      case FLOAT32 -> Type.FLOAT;
      case FLOAT64 -> Type.DOUBLE;
      case DECIMAL ->
          leaf().precision() <= 9
              ? Type.INT32
              : leaf().precision() <= 18 ? Type.INT64 : Type.FIXED_LEN_BYTE_ARRAY;
      case STRING, BYTES, LIST, STRUCT, MAP, VECTOR -> Type.BYTE_ARRAY;
    };
  }

  /** The fewest bytes that hold every decimal of this precision. */
  int fixedLength() {
    return BigInteger.TEN.pow(leaf().precision()).bitLength() / Byte.SIZE + 1;
  }

  List<SchemaElement> schema() {
    FieldRepetitionType repetition =
        required ? FieldRepetitionType.REQUIRED : FieldRepetitionType.OPTIONAL;
    if (!isList()) {
      return List.of(value(name, repetition));
    }
    return List.of(
        element(name, id)
            .setRepetition_type(repetition)
            .setNum_children(1)
            .setConverted_type(ConvertedType.LIST)
            .setLogicalType(LogicalType.LIST(new ListType())),
        new SchemaElement("list")
            .setRepetition_type(FieldRepetitionType.REPEATED)
            .setNum_children(1),
        value("element", FieldRepetitionType.OPTIONAL));
  }

  private static SchemaElement element(String name, int id) {
    return id == NO_ID ? new SchemaElement(name) : new SchemaElement(name).setField_id(id);
  }

  private SchemaElement value(String elementName, FieldRepetitionType repetition) {
    DataType leaf = leaf();
    SchemaElement element =
        element(elementName, leafId).setRepetition_type(repetition).setType(physical());
    if (physical() == Type.FIXED_LEN_BYTE_ARRAY) {
      element.setType_length(fixedLength());
    }
    TimeUnit micros = TimeUnit.MICROS(new MicroSeconds());
    return switch (leaf.kind()) {
      case STRING ->
          element
              .setConverted_type(ConvertedType.UTF8)
              .setLogicalType(LogicalType.STRING(new StringType()));
      case DATE ->
          element
              .setConverted_type(ConvertedType.DATE)
              .setLogicalType(LogicalType.DATE(new DateType()));
      case TIME ->
          element
              .setConverted_type(ConvertedType.TIME_MICROS)
              .setLogicalType(LogicalType.TIME(new TimeType(false, micros)));
      case TIMESTAMP ->
          element
              .setConverted_type(ConvertedType.TIMESTAMP_MICROS)
              .setLogicalType(LogicalType.TIMESTAMP(new TimestampType(leaf.utc(), micros)));
      case DECIMAL ->
          element
              .setConverted_type(ConvertedType.DECIMAL)
              .setPrecision(leaf.precision())
              .setScale(leaf.scale())
              .setLogicalType(LogicalType.DECIMAL(new DecimalType(leaf.scale(), leaf.precision())));
      default -> element;
    };
  }
}
