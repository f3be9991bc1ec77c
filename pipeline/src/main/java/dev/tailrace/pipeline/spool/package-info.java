/**
 * Keeps tables' changes on local disk, so that the source's log can move on without their sinks.
 */
@NullMarked
package dev.tailrace.pipeline.spool;

import org.jspecify.annotations.NullMarked;
