package dev.tailrace.sink.files;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Printer;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.changelog.Csv;
import dev.tailrace.pipeline.changelog.JsonCells;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.util.List;
import java.util.Set;
import org.apache.commons.csv.CSVPrinter;

/** {@link Csv}, with a header. */
final class CsvEncoder implements Encoder {

  // Text of these types may start with a sign, and holds nothing that a user wrote.
  private static final Set<String> SIGNED = Set.of("numeric", "interval", "money");

  private final CSVPrinter csv;
  private final boolean[] escaped;

  CsvEncoder(TableSchema schema, OutputStream out, boolean escapesFormulas) throws IOException {
    this.csv = new CSVPrinter(new BufferedWriter(new OutputStreamWriter(out, UTF_8)), Csv.FORMAT);
    this.escaped = new boolean[schema.size()];
    for (int i = 0; i < escaped.length; i++) {
      ColumnSpec column = schema.column(i);
      escaped[i] =
          escapesFormulas
              && column.type().kind() == Kind.STRING
              && !SIGNED.contains(String.valueOf(column.logical()));
      csv.print(escapesFormulas ? Csv.escape(column.name()) : column.name());
    }
    csv.println();
  }

  @Override
  public void write(Batch batch) throws IOException {
    List<Column> columns = batch.columns();
    for (int row = 0; row < batch.rows(); row++) {
      for (int i = 0; i < escaped.length; i++) {
        Column column = columns.get(i);
        String text =
            JsonCells.isDocument(column.type())
                ? JsonCells.text(column, row)
                : Printer.text(column, row);
        csv.print((text != null && escaped[i]) ? Csv.escape(text) : text);
      }
      csv.println();
    }
  }

  @Override
  public void close() throws IOException {
    csv.close();
  }
}
