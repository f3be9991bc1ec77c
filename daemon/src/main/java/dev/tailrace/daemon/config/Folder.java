package dev.tailrace.daemon.config;

import dev.tailrace.pipeline.contract.Fault;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.commons.io.FilenameUtils;
import org.jspecify.annotations.Nullable;

/** A folder of configs, for one process to run. It is read anew at each call. */
public record Folder(Path path, Map<String, String> environment) {
  /**
   * One file, with either its config or its mistake.
   *
   * @param read by which a later change is seen
   */
  public record Entry(
      Path file, @Nullable Config config, @Nullable PortableConfig read, @Nullable String error) {
    /** The pipeline's, or else the file's without its ending. */
    public String name() {
      return config != null ? config.name() : FilenameUtils.getBaseName(file.toString());
    }

    /** The same, unless it would be another pipeline's double. */
    public Entry beside(Collection<Config> others) {
      return others.stream()
          .filter(
              other ->
                  config != null
                      && (other.name().equals(config.name())
                          || other.stateDir().equals(config.stateDir())))
          .findFirst()
          .map(
              other ->
                  new Entry(
                      file,
                      null,
                      read,
                      file
                          + " has the same "
                          + (other.name().equals(name()) ? "name" : "state_dir")
                          + " as "
                          + other.file().getFileName()
                          + ". Give each pipeline its own."))
          .orElse(this);
    }
  }

  /** Where the process keeps its lock and its address. No pipeline can have this name. */
  public Path stateDir() {
    return path.toAbsolutePath().normalize().resolve(".tailrace").resolve(".daemon");
  }

  /** By name, without hidden ones, such as an editor's. */
  public List<Path> files() {
    try (Stream<Path> all = Files.list(path)) {
      return all.filter(
              file ->
                  file.getFileName().toString().matches("(?is)[^.].*\\.ya?ml")
                      && !Files.isDirectory(file))
          .sorted()
          .toList();
    } catch (IOException e) {
      throw new Fault.Usage("The folder " + path + " cannot be read: " + e);
    }
  }

  public Entry read(Path file) {
    try {
      PortableConfig read = new PortableConfig(file, environment);
      return new Entry(file, read.load(), read, null);
    } catch (Fault.Usage e) {
      return new Entry(file, null, null, e.getMessage());
    } catch (IOException e) {
      return new Entry(file, null, null, file + " cannot be read: " + e);
    }
  }

  /** Every file, of which there is at least one. Of two with one name, the first counts. */
  public List<Entry> entries() {
    List<Entry> entries = new ArrayList<>();
    files().forEach(file -> entries.add(read(file).beside(configs(entries))));
    if (entries.isEmpty()) {
      throw new Fault.Usage(
          "The folder "
              + path
              + " has no .yaml or .yml file. To write one, run: tailrace init URL");
    }
    return entries;
  }

  public static List<Config> configs(List<Entry> entries) {
    return entries.stream().flatMap(entry -> Stream.ofNullable(entry.config())).toList();
  }
}
