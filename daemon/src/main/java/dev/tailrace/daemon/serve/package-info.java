/** A pipeline that runs until it is stopped, with its admin API. */
@NullMarked
package dev.tailrace.daemon.serve;

import org.jspecify.annotations.NullMarked;
