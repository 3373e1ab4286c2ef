package org.staffa;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Objects;

/** Text as the C API has it. */
final class Utf8 {
  private Utf8() {}

  /** It refuses text that would reach the library as some other text. */
  static byte[] encode(String text, String what) {
    byte[] bytes = Objects.requireNonNull(text, what + " is null").getBytes(StandardCharsets.UTF_8);
    if (text.indexOf('\0') >= 0)
      throw StaffaException.invalid(what + " holds a NUL character");
    if (!decode(bytes).equals(text))
      throw StaffaException.invalid(what + " holds half of a surrogate pair");
    return bytes;
  }

  /** One array, with a NUL after each text. */
  static byte[] encodeAll(String[] texts, String what) {
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    for (String text : texts) {
      byte[] bytes = encode(text, what);
      all.write(bytes, 0, bytes.length);
      all.write(0);
    }
    return all.toByteArray();
  }

  static String decode(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }
}
