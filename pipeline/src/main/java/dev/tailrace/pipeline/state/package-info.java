/**
 * Decisions about positions, tables and errors. Nothing here has a thread, a clock or a connection.
 */
@NullMarked
package dev.tailrace.pipeline.state;

import org.jspecify.annotations.NullMarked;
