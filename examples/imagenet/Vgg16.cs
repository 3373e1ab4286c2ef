// Names what a photo shows, from C# through the C API. The model stores how to prepare a picture.
// It keeps to C# 5, which the compiler that comes with Windows reads.
//
// Usage: Vgg16.exe MODEL PHOTO LABELS RUNTIME
using System;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text;

// The part of staffa.h that this program needs. A struct carries its size, so it may end after any field.
static class Staffa
{
    public const int Float32 = 1;
    public const int PixelsRgb = 1;

    [StructLayout(LayoutKind.Sequential)]
    public struct SessionOptions
    {
        public IntPtr StructSize;
        [MarshalAs(UnmanagedType.LPUTF8Str)] public string Runtimes;
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct Frame
    {
        public IntPtr StructSize;
        public int Format, Width, Height;
        public IntPtr Pixels;
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct Tensor
    {
        public IntPtr StructSize;
        public int Type;
        public IntPtr Rank, Shape, Data, ByteSize;
    }

    [DllImport("staffa")] static extern IntPtr staffa_last_error();
    [DllImport("staffa")] public static extern int staffa_model_open_file([MarshalAs(UnmanagedType.LPUTF8Str)] string path, IntPtr options, out IntPtr model);
    [DllImport("staffa")] public static extern void staffa_model_release(IntPtr model);
    [DllImport("staffa")] public static extern int staffa_session_create(IntPtr model, ref SessionOptions options, out IntPtr session);
    [DllImport("staffa")] public static extern void staffa_session_release(IntPtr session);
    [DllImport("staffa")] public static extern IntPtr staffa_session_get_notes(IntPtr session);
    [DllImport("staffa")] public static extern int staffa_session_set_frame(IntPtr session, IntPtr index, ref Frame frame, IntPtr toFrame);
    [DllImport("staffa")] public static extern int staffa_session_run(IntPtr session);
    [DllImport("staffa")] public static extern int staffa_session_get_output(IntPtr session, IntPtr index, ref Tensor tensor);

    public static IntPtr SizeOf<T>() { return (IntPtr)Marshal.SizeOf<T>(); }

    // .NET Framework, which comes with Windows, has no Marshal.PtrToStringUTF8.
    public static string Text(IntPtr utf8)
    {
        var units = Enumerable.Range(0, int.MaxValue).Select(i => Marshal.ReadByte(utf8, i));
        return Encoding.UTF8.GetString(units.TakeWhile(unit => unit != 0).ToArray());
    }

    public static void Check(int status)
    {
        if (status != 0) throw new InvalidOperationException(Text(staffa_last_error()));
    }
}

static class Vgg16
{
    [DllImport("stb")] static extern IntPtr stbi_load([MarshalAs(UnmanagedType.LPUTF8Str)] string path, out int width, out int height, IntPtr found, int channels);
    [DllImport("stb")] static extern void stbi_image_free(IntPtr pixels);

    static void SetPhoto(IntPtr session, string path)
    {
        var frame = new Staffa.Frame { StructSize = Staffa.SizeOf<Staffa.Frame>(), Format = Staffa.PixelsRgb };
        frame.Pixels = stbi_load(path, out frame.Width, out frame.Height, IntPtr.Zero, 3);
        if (frame.Pixels == IntPtr.Zero) throw new IOException(path + ": cannot be read as a picture");
        int status = Staffa.staffa_session_set_frame(session, IntPtr.Zero, ref frame, IntPtr.Zero);
        stbi_image_free(frame.Pixels);
        Staffa.Check(status);
    }

    static float[] Classify(string modelPath, string photo, string runtime)
    {
        IntPtr model = IntPtr.Zero, session = IntPtr.Zero;
        try
        {
            Staffa.Check(Staffa.staffa_model_open_file(modelPath, IntPtr.Zero, out model));
            var options = new Staffa.SessionOptions { StructSize = Staffa.SizeOf<Staffa.SessionOptions>(), Runtimes = runtime };
            Staffa.Check(Staffa.staffa_session_create(model, ref options, out session));
            string notes = Staffa.Text(Staffa.staffa_session_get_notes(session));
            if (notes != "") Console.Error.WriteLine(notes);

            SetPhoto(session, photo);
            Staffa.Check(Staffa.staffa_session_run(session));

            var output = new Staffa.Tensor { StructSize = Staffa.SizeOf<Staffa.Tensor>() };
            Staffa.Check(Staffa.staffa_session_get_output(session, IntPtr.Zero, ref output));
            if (output.Type != Staffa.Float32) throw new IOException(modelPath + ": its first output holds no scores");
            var scores = new float[(long)output.ByteSize / sizeof(float)];
            Marshal.Copy(output.Data, scores, 0, scores.Length);
            return scores;
        }
        finally
        {
            Staffa.staffa_session_release(session);
            Staffa.staffa_model_release(model);
        }
    }

    static int Main(string[] arguments)
    {
        try
        {
            if (arguments.Length != 4) throw new ArgumentException("usage: Vgg16.exe MODEL PHOTO LABELS RUNTIME");
            string[] labels = File.ReadAllLines(arguments[2]);
            float[] scores = Classify(arguments[0], arguments[1], arguments[3]);
            if (labels.Length < scores.Length) throw new IOException(arguments[2] + ": has fewer lines than the model has classes");
            foreach (int i in Enumerable.Range(0, scores.Length).OrderByDescending(i => scores[i]).Take(5))
                Console.WriteLine(string.Format(CultureInfo.InvariantCulture, "{0,8:F3}  {1}", (double)scores[i], labels[i]));
            return 0;
        }
        catch (Exception error)
        {
            Console.Error.WriteLine(error.Message);
            return 1;
        }
    }
}
