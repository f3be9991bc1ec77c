/** A pipeline in a process: its connectors, its threads and its lock. */
@NullMarked
package dev.tailrace.daemon.run;

import org.jspecify.annotations.NullMarked;
