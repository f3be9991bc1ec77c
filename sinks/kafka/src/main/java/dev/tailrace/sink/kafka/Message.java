package dev.tailrace.sink.kafka;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.jspecify.annotations.Nullable;

/** A record that is ready to be sent, with one header at most. */
final class Message {
  // The headers of the record and of a batch that holds it alone, and what compressing may add.
  private static final int OVERHEAD = 256;

  final byte @Nullable [] key;
  final byte @Nullable [] value;
  private final String header;
  private final byte @Nullable [] headerValue;

  Message(byte @Nullable [] key, byte @Nullable [] value) {
    this(key, value, "", null);
  }

  Message(
      byte @Nullable [] key,
      byte @Nullable [] value,
      String header,
      byte @Nullable [] headerValue) {
    this.key = key;
    this.value = value;
    this.header = header;
    this.headerValue = headerValue;
  }

  Message tombstone() {
    return new Message(key, null, header, headerValue);
  }

  long size() {
    long bytes = length(key) + length(value) + length(headerValue);
    return bytes + bytes / 1000 + OVERHEAD;
  }

  private static long length(byte @Nullable [] bytes) {
    return bytes == null ? 0 : bytes.length;
  }

  ProducerRecord<byte[], byte[]> to(String topic, @Nullable Integer partition) {
    ProducerRecord<byte[], byte[]> record = new ProducerRecord<>(topic, partition, key, value);
    if (headerValue != null) {
      record.headers().add(header, headerValue);
    }
    return record;
  }

  void write(DataOutputStream out) throws IOException {
    write(key, out);
    write(value, out);
    out.writeUTF(header);
    write(headerValue, out);
  }

  private static void write(byte @Nullable [] bytes, DataOutputStream out) throws IOException {
    out.writeInt(bytes == null ? -1 : bytes.length);
    if (bytes != null) {
      out.write(bytes);
    }
  }

  static Message read(DataInputStream in) throws IOException {
    return new Message(bytes(in), bytes(in), in.readUTF(), bytes(in));
  }

  private static byte @Nullable [] bytes(DataInputStream in) throws IOException {
    int length = in.readInt();
    return length < 0 ? null : in.readNBytes(length);
  }
}
