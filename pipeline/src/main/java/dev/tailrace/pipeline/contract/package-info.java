/** What a source and a sink must do, and what they may say when they cannot. */
@NullMarked
package dev.tailrace.pipeline.contract;

import org.jspecify.annotations.NullMarked;
