package dev.tailrace.parquet;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import org.apache.parquet.format.ConvertedType;
import org.apache.parquet.format.DateType;
import org.apache.parquet.format.DecimalType;
import org.apache.parquet.format.FieldRepetitionType;
import org.apache.parquet.format.ListType;
import org.apache.parquet.format.LogicalType;
import org.apache.parquet.format.MapType;
import org.apache.parquet.format.MicroSeconds;
import org.apache.parquet.format.SchemaElement;
import org.apache.parquet.format.StringType;
import org.apache.parquet.format.TimeType;
import org.apache.parquet.format.TimeUnit;
import org.apache.parquet.format.TimestampType;
import org.apache.parquet.format.Type;

/**
 * A column of a file, or a part of one. Types map as Iceberg specifies, and a vector is a list.
 *
 * @param children one for each of {@link #parts}
 */
public record ParquetField(
    int id, String name, DataType type, boolean required, List<ParquetField> children) {
  private static final int NO_ID = -1;

  public ParquetField {
    children = List.copyOf(children);
    if (children.size() != parts(type).size()) {
      throw new IllegalArgumentException(
          "field " + name + " needs one child for each part of " + type);
    }
  }

  /** A column that may be null, for a file whose columns are known by name alone. */
  public static ParquetField withoutIds(ColumnSpec column) {
    return withoutIds(column, false);
  }

  private static ParquetField withoutIds(ColumnSpec column, boolean required) {
    List<ParquetField> children = new ArrayList<>();
    for (ColumnSpec part : parts(column.type())) {
      children.add(withoutIds(part, column.type().kind() == Kind.MAP && children.isEmpty()));
    }
    return new ParquetField(NO_ID, column.name(), column.type(), required, children);
  }

  /** A struct's fields, a list's or a vector's element, or a map's key and value. */
  public static List<ColumnSpec> parts(DataType type) {
    List<ColumnSpec> children = ColumnSpec.of("", type).children();
    return type.kind() == Kind.MAP ? children.get(0).children() : children;
  }

  /** Whether the file has a repeated group between this and its children. */
  boolean repeats() {
    return type.kind().hasElements();
  }

  String repeatedName() {
    return type.kind() == Kind.MAP ? "key_value" : "list";
  }

  Type physical() {
    return switch (type.kind()) {
      case BOOLEAN -> Type.BOOLEAN;
      case INT16, INT32, DATE -> Type.INT32;
      case INT64, TIME, TIMESTAMP -> Type.INT64;
      case FLOAT32 -> Type.FLOAT;
      case FLOAT64 -> Type.DOUBLE;
      case DECIMAL ->
          type.precision() <= 9
              ? Type.INT32
              : type.precision() <= 18 ? Type.INT64 : Type.FIXED_LEN_BYTE_ARRAY;
      case STRING, BYTES -> Type.BYTE_ARRAY;
      case LIST, STRUCT, MAP, VECTOR -> throw new IllegalStateException(type + " is no leaf");
    };
  }

  /** The fewest bytes that hold every decimal of this precision. */
  int fixedLength() {
    return BigInteger.TEN.pow(type.precision()).bitLength() / Byte.SIZE + 1;
  }

  /** Adds its part of the file's schema, depth first. */
  void describe(List<SchemaElement> schema) {
    SchemaElement element =
        new SchemaElement(name)
            .setRepetition_type(
                required ? FieldRepetitionType.REQUIRED : FieldRepetitionType.OPTIONAL);
    if (id != NO_ID) {
      element.setField_id(id);
    }
    schema.add(
        switch (type.kind()) {
          case STRUCT -> element.setNum_children(children.size());
          case LIST, VECTOR ->
              element
                  .setNum_children(1)
                  .setConverted_type(ConvertedType.LIST)
                  .setLogicalType(LogicalType.LIST(new ListType()));
          case MAP ->
              element
                  .setNum_children(1)
                  .setConverted_type(ConvertedType.MAP)
                  .setLogicalType(LogicalType.MAP(new MapType()));
          default -> value(element);
        });
    if (repeats()) {
      schema.add(
          new SchemaElement(repeatedName())
              .setRepetition_type(FieldRepetitionType.REPEATED)
              .setNum_children(children.size()));
    }
    children.forEach(child -> child.describe(schema));
  }

  private SchemaElement value(SchemaElement element) {
    element.setType(physical());
    if (physical() == Type.FIXED_LEN_BYTE_ARRAY) {
      element.setType_length(fixedLength());
    }
    TimeUnit micros = TimeUnit.MICROS(new MicroSeconds());
    return switch (type.kind()) {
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
              .setLogicalType(LogicalType.TIMESTAMP(new TimestampType(type.utc(), micros)));
      case DECIMAL ->
          element
              .setConverted_type(ConvertedType.DECIMAL)
              .setPrecision(type.precision())
              .setScale(type.scale())
              .setLogicalType(LogicalType.DECIMAL(new DecimalType(type.scale(), type.precision())));
      default -> element;
    };
  }
}
