/** The command line. */
@NullMarked
package dev.tailrace.daemon.cli;

import org.jspecify.annotations.NullMarked;
