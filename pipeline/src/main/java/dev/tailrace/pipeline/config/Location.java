package dev.tailrace.pipeline.config;

import static java.util.Objects.requireNonNullElse;

import java.nio.file.Path;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A folder, on a local disk or in S3. */
public sealed interface Location {
  /** A path, and the text that the config has for it. */
  record Local(Path path, String typed) implements Location {
    public static Local of(Path path) {
      return new Local(path.toAbsolutePath().normalize(), path.toString());
    }

    @Override
    public String toString() {
      return path.toString();
    }
  }

  /** The prefix has no slash at either end. */
  record S3(String bucket, String prefix) implements Location {
    private static final Pattern FORM =
        Pattern.compile("(?i:s3[an]?)://([A-Za-z0-9][\\w.-]*)(?:/+([^?#\\p{Cc}]*?))?/*");

    /** Throws {@link IllegalArgumentException} with the fix. */
    public static S3 of(String text) {
      Matcher form = FORM.matcher(text.strip());
      String prefix = form.matches() ? requireNonNullElse(form.group(2), "") : null;
      if (prefix == null || ("/" + prefix + "/").matches(".*/(\\.\\.?/|/.).*")) {
        throw new IllegalArgumentException(
            "this must be a folder on a local disk, or s3://BUCKET/FOLDER with no '?', '#', '//' or '..' in the folder");
      }
      return new S3(form.group(1), prefix);
    }

    @Override
    public String toString() {
      return "s3://" + bucket + (prefix.isEmpty() ? "" : "/" + prefix);
    }
  }

  default Optional<Path> onDisk() {
    return this instanceof Local local ? Optional.of(local.path()) : Optional.empty();
  }
}
