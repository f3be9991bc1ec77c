/** A shop's database under load, mirrored and compared. */
@NullMarked
package dev.tailrace.daemon.demo;

import org.jspecify.annotations.NullMarked;
