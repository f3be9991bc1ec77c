/** The programs that the manual shows. */
@NullMarked
package dev.tailrace.examples;

import org.jspecify.annotations.NullMarked;
