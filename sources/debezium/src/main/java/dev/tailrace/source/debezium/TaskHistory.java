package dev.tailrace.source.debezium;

import io.debezium.document.DocumentReader;
import io.debezium.document.DocumentWriter;
import io.debezium.relational.history.AbstractSchemaHistory;
import io.debezium.relational.history.HistoryRecord;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.function.Consumer;

/** Debezium's schema history, kept with its run. Debezium makes it by name. */
public final class TaskHistory extends AbstractSchemaHistory {
  private List<String> records() {
    return Task.running(config.getString(CONFIGURATION_FIELD_PREFIX_STRING + Task.ID)).history;
  }

  @Override
  protected void storeRecord(HistoryRecord record) {
    try {
      records().add(DocumentWriter.defaultWriter().write(record.document()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  protected void recoverRecords(Consumer<HistoryRecord> reader) {
    try {
      for (String record : records()) {
        reader.accept(new HistoryRecord(DocumentReader.defaultReader().read(record)));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public boolean exists() {
    return !records().isEmpty();
  }

  @Override
  public boolean storageExists() {
    return true;
  }
}
