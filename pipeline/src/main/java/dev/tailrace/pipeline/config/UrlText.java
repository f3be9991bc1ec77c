package dev.tailrace.pipeline.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.regex.Pattern;

/** The parts of a URL as people paste it. */
public final class UrlText {
  private static final Pattern LONE_PERCENT = Pattern.compile("%(?![0-9a-fA-F]{2})");

  private UrlText() {}

  /** A password may be escaped, or be as an environment variable gave it. */
  public static String unescape(String text) {
    return LONE_PERCENT.matcher(text).find()
        ? text
        : URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
  }
}
