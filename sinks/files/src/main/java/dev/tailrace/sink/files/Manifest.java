package dev.tailrace.sink.files;

import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Stamp;
import java.util.List;

/**
 * One table's last commit. Writing this is the commit; its files are moved into sight afterwards,
 * by whoever next finds them still staged.
 */
record Manifest(int version, FilesConnector.Format format, Stamp stamp, List<Move> moves) {
  static final int VERSION = 1;

  /**
   * A finished file.
   *
   * @param staged its name in the staging folder
   * @param published its path under the table's folder
   */
  record Move(String staged, String published) implements Fragment {}
}
