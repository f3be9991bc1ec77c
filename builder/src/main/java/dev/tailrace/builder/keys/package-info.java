/** Keys of rows as exact bytes, with no object per key. */
@NullMarked
package dev.tailrace.builder.keys;

import org.jspecify.annotations.NullMarked;
