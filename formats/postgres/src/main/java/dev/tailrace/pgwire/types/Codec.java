package dev.tailrace.pgwire.types;

/** How the values of a type are read. Stored shapes hold these names. */
public enum Codec {
  BOOL,
  INT2,
  INT4,
  INT8,
  FLOAT4,
  FLOAT8,
  /** A numeric that fits 38 digits. */
  DECIMAL,
  /** Any other numeric, as text. */
  NUMERIC,
  /** A type whose binary form is its text. */
  TEXT,
  JSONB,
  UUID,
  BYTEA,
  DATE,
  TIME,
  TIMESTAMP,
  /** The pgvector extension's. */
  VECTOR,
  /** Only the server can print it, so it is never read in binary. */
  PRINTED
}
