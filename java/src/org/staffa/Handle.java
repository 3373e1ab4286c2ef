package org.staffa;

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;
import java.util.function.LongConsumer;

/**
 * A native object, which is released once: by {@link #close}, or else after its owner has been collected.
 * The owner must hold its own lock while it uses the address, which also keeps it from being collected.
 */
final class Handle extends PhantomReference<Object> {
  private static final ReferenceQueue<Object> abandoned = new ReferenceQueue<>();
  // A reference that is itself unreachable is never queued.
  private static final Set<Handle> open = Collections.synchronizedSet(new HashSet<>());

  static {
    Thread reclaimer = new Thread(Handle::reclaimForEver, "staffa-reclaimer");
    reclaimer.setDaemon(true);
    reclaimer.start();
  }

  private final String kind;
  private final LongConsumer release;
  private final Object keptUntilRelease;
  private long address;

  /** {@code dependency}, which may be null, is memory that must outlive the native object. */
  Handle(Object owner, String kind, long address, LongConsumer release, Object dependency) {
    super(owner, abandoned);
    this.kind = kind;
    this.address = address;
    this.release = release;
    keptUntilRelease = dependency;
    open.add(this);
  }

  synchronized long address() {
    if (address == 0)
      throw new IllegalStateException("the " + kind + " is closed");
    return address;
  }

  synchronized void close() {
    if (address == 0)
      return;
    release.accept(address);
    address = 0;
    open.remove(this);
    clear();
  }

  private static void reclaimForEver() {
    while (true) {
      try {
        ((Handle) abandoned.remove()).close();
      } catch (InterruptedException ignored) {
        // Stopping would leak every handle that is abandoned later.
      }
    }
  }
}
