/* For a Python job to call: each function makes an event that carries a number. */
#define TT_RUNTIME "marks"
#include <tensortrace.h>

void mark(int number);
void cblas_sgemv(int order, int transpose, int rows, int columns, float alpha, const float *matrix,
                 int stride, const float *x, int x_step, float beta, float *y, int y_step);
void multiply(int number);

void mark(int number)
{
    struct tt_span span = TT_BEGIN(TT_OTHER, "mark");
    TT_END(&span, tt_attr_int("number", number));
}

/* The number is the count of rows. */
void multiply(int number)
{
    enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, MOST_ROWS = 65536 };
    static const float zeros[MOST_ROWS];
    static _Thread_local float result[MOST_ROWS];

    cblas_sgemv(ROW_MAJOR, NO_TRANSPOSE, number, 1, 1, zeros, 1, zeros, 1, 0, result, 1);
}
