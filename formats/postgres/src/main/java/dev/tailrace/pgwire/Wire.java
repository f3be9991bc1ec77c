package dev.tailrace.pgwire;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/** Reads the big-endian integers of the Postgres protocol from a byte array. */
public final class Wire {
  private static final VarHandle SHORT =
      MethodHandles.byteArrayViewVarHandle(short[].class, ByteOrder.BIG_ENDIAN);
  private static final VarHandle INT =
      MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
  private static final VarHandle LONG =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);

  /** Postgres counts time from 2000, and Arrow from 1970. */
  public static final long EPOCH_MICROS = 946_684_800_000_000L;

  public static final int EPOCH_DAYS = 10_957;

  private Wire() {}

  public static short int16(byte[] wire, int at) {
    return (short) SHORT.get(wire, at);
  }

  public static int int32(byte[] wire, int at) {
    return (int) INT.get(wire, at);
  }

  public static long int64(byte[] wire, int at) {
    return (long) LONG.get(wire, at);
  }
}
