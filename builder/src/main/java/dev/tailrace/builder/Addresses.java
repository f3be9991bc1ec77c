package dev.tailrace.builder;

import static java.util.stream.Collectors.joining;

import java.math.BigInteger;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Network addresses in the forms that Postgres prints. Bad text is an {@link
 * IllegalArgumentException}.
 */
public final class Addresses {
  // A leading zero is octal to some programs and decimal to others.
  private static final Pattern NUMBER = Pattern.compile("0|[1-9]\\d{0,4}");
  private static final Pattern IPV6 =
      Pattern.compile("\\p{XDigit}{0,4}(:\\p{XDigit}{0,4}){2,8}(\\.\\d{1,3}){0,3}");
  private static final Pattern MAC =
      Pattern.compile(
          "\\p{XDigit}{2}([:-]?)\\p{XDigit}{2}(\\1\\p{XDigit}{2}){4}|\\p{XDigit}{4}(\\.\\p{XDigit}{4}){2}");
  private static final Map<Integer, String> PROTOCOLS =
      Map.of(
          1,
          "icmp",
          2,
          "igmp",
          6,
          "tcp",
          17,
          "udp",
          41,
          "ipv6",
          47,
          "gre",
          50,
          "esp",
          51,
          "ah",
          58,
          "ipv6-icmp",
          132,
          "sctp");

  private Addresses() {}

  private static void require(boolean valid) {
    if (!valid) {
      throw new IllegalArgumentException();
    }
  }

  static int number(String text, int most) {
    require(NUMBER.matcher(text).matches() && Integer.parseInt(text) <= most);
    return Integer.parseInt(text);
  }

  static byte[] ipv4(String text) {
    String[] parts = text.split("\\.", 5);
    require(parts.length == 4);
    byte[] address = new byte[4];
    IntStream.range(0, 4).forEach(i -> address[i] = (byte) number(parts[i], 255));
    return address;
  }

  static byte[] ipv6(String text) throws UnknownHostException {
    require(IPV6.matcher(text).matches());
    // In brackets it is only parsed, and never looked up.
    byte[] address = InetAddress.getByName("[" + text + "]").getAddress();
    return address.length == 16
        ? address
        : ByteBuffer.allocate(16).putShort(10, (short) -1).put(12, address).array();
  }

  static String cidr(String text) throws UnknownHostException {
    String[] parts = text.split("/", 2);
    byte[] address = text.contains(":") ? ipv6(parts[0]) : ipv4(parts[0]);
    int bits = address.length * Byte.SIZE;
    int prefix = parts.length == 1 ? bits : number(parts[1], bits);
    BigInteger value = new BigInteger(1, address);
    require(value.signum() == 0 || value.getLowestSetBit() >= bits - prefix);
    return print(address) + "/" + prefix;
  }

  public static String print(byte[] address) {
    if (address.length == 4) {
      return IntStream.range(0, 4)
          .mapToObj(i -> String.valueOf(address[i] & 0xff))
          .collect(joining("."));
    }
    List<String> words =
        IntStream.range(0, 8)
            .mapToObj(i -> Integer.toHexString(ByteBuffer.wrap(address).getChar(2 * i)))
            .toList();
    int start = 0;
    int zeros = 0;
    for (int i = 0, run = 0; i < 8; i++) {
      run = words.get(i).equals("0") ? run + 1 : 0;
      if (run > zeros) {
        zeros = run;
        start = i + 1 - run;
      }
    }
    if (start == 0 && (zeros == 6 || (zeros == 5 && words.get(5).equals("ffff")))) {
      return (zeros == 6 ? "::" : "::ffff:") + print(Arrays.copyOfRange(address, 12, 16));
    }
    return zeros < 2
        ? String.join(":", words)
        : String.join(":", words.subList(0, start))
            + "::"
            + String.join(":", words.subList(start + zeros, 8));
  }

  static String mac(String text) {
    require(MAC.matcher(text).matches());
    return HexFormat.ofDelimiter(":")
        .formatHex(HexFormat.of().parseHex(text.replaceAll("[:.-]", "")));
  }

  static short protocol(String text) {
    return PROTOCOLS.entrySet().stream()
        .filter(known -> known.getValue().equalsIgnoreCase(text))
        .map(Map.Entry::getKey)
        .findFirst()
        .orElseGet(() -> number(text, 255))
        .shortValue();
  }

  static String printProtocol(int number) {
    return PROTOCOLS.getOrDefault(number, String.valueOf(number));
  }
}
