package dev.tailrace.daemon.config;

import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/**
 * A pipeline's file with the values of its variables, for a machine that has neither. It holds
 * secrets.
 */
public final class PortableConfig implements Serializable {
  private final String file;
  private final byte[] content;
  private final HashMap<String, String> variables = new HashMap<>();

  public PortableConfig(Path file, Map<String, String> environment) throws IOException {
    this.file = file.toAbsolutePath().toString();
    this.content = Files.readAllBytes(file);
    var unused = ConfigLoader.parse(content, file, environment, variables);
  }

  /** Whether both the file and its variables were the same. */
  public boolean isSame(PortableConfig other) {
    return Arrays.equals(content, other.content) && variables.equals(other.variables);
  }

  public Config load() {
    return ConfigLoader.parse(content, Path.of(file), Map.of(), variables);
  }
}
