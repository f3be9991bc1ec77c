package dev.tailrace.pipeline.contract;

import java.io.Serializable;

/** Something that a writer made and a commit publishes, such as a file. */
public interface Fragment extends Serializable {}
