package dev.tailrace.sink.files;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.tailrace.builder.Batch;
import dev.tailrace.pipeline.changelog.JsonCells;
import java.io.IOException;

/** One JSON object a line. */
record JsonLinesEncoder(JsonGenerator json) implements Encoder {
  @Override
  public void write(Batch batch) throws IOException {
    for (int row = 0; row < batch.rows(); row++) {
      json.writeStartObject();
      JsonCells.changeFields(batch, row, json);
      json.writeEndObject();
      json.writeRaw('\n');
    }
  }

  @Override
  public void close() throws IOException {
    json.close();
  }
}
