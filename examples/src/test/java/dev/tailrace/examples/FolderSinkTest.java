package dev.tailrace.examples;

import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.testkit.SinkContract;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

class FolderSinkTest extends SinkContract {
  @Override
  protected Mode mode() {
    return Mode.CHANGELOG;
  }

  @Override
  protected Sink create(Connector.Feed feed, Connector.Context context) {
    return new FolderSink(folder.resolve("out"), feed, context);
  }

  @Override
  protected Optional<List<Map<String, String>>> read() throws IOException {
    List<Map<String, String>> rows = new ArrayList<>();
    for (int commit = 0; Files.exists(folder.resolve("out/" + commit)); commit++) {
      for (String line : Files.readAllLines(folder.resolve("out/" + commit + "/rows.jsonl"))) {
        Map<String, String> row = new HashMap<>();
        Json.tree(line)
            .forEachEntry(
                (name, cell) ->
                    row.put(name, cell.isContainerNode() ? cell.toString() : cell.asText(null)));
        rows.add(row);
      }
    }
    return Optional.of(rows);
  }
}
