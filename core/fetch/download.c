/* Downloads one file with libcurl, which takes proxies from the usual variables. */
#include "fetch.h"

#include "core/system/files.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum {
    ATTEMPTS = 3,
    CONNECT_SECONDS = 20,
    STALL_SECONDS = 30,
    MOST_REDIRECTS = 10,
    PAUSE_MICROSECONDS = 500000,
    PAGE_SIZE_LIMIT = 1 << 24,
};

struct transfer {
    const struct address *address;
    struct job *job;
    FILE *file;
    unsigned long long received;
    char reason[CURL_ERROR_SIZE];
};

static void start_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

/* The bytes are counted here, since a server need not say how many it will send. */
static size_t receive(char *bytes, size_t size, size_t count, void *payload)
{
    struct transfer *transfer = payload;

    transfer->received += size * count;
    return transfer->received > FETCH_SIZE_LIMIT ? 0
                                                 : fwrite(bytes, 1, size * count, transfer->file);
}

static int hear_progress(void *payload, curl_off_t total, curl_off_t done, curl_off_t to_send,
                         curl_off_t sent)
{
    const struct transfer *transfer = payload;

    (void)to_send;
    (void)sent;
    job_progress(transfer->job, total > 0 ? (double)done / (double)total : PROGRESS_UNKNOWN,
                 "Downloading %s: %.1f MiB", transfer->address->name, (double)done / (1 << 20));
    return job_cancelled(transfer->job);
}

/* These are read by the curl program, OpenSSL and pip, but not by libcurl. */
static void trust_users_certificates(CURL *curl)
{
    static const char *const names[] = {"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"};

    for (size_t i = 0; i < COUNT(names); i++) {
        const char *path = getenv(names[i]);

        if (path && is_file(path)) {
            curl_easy_setopt(curl, CURLOPT_CAINFO, path);
            return;
        }
    }
}

static void configure(CURL *curl, struct transfer *transfer)
{
    curl_easy_setopt(curl, CURLOPT_URL, transfer->address->secret_url);
    curl_easy_setopt(curl, CURLOPT_USERNAME, transfer->address->user);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, transfer->address->password);
    curl_easy_setopt(curl, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "fp8swap/" VERSION);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, ""); /* all that libcurl can decode */
    curl_easy_setopt(curl, CURLOPT_COOKIEFILE, "");      /* kept between redirects, in memory */
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
#if LIBCURL_VERSION_NUM >= 0x075500
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->reason);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, hear_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

static bool may_pass(CURL *curl, CURLcode code)
{
    long response = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response);
    if (code == CURLE_HTTP_RETURNED_ERROR)
        return response >= 500 || response == 429 || response == 408;
    return code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR ||
           code == CURLE_GOT_NOTHING || code == CURLE_OPERATION_TIMEDOUT ||
           code == CURLE_HTTP2_STREAM;
}

static CURLcode attempt(CURL *curl, struct transfer *transfer, const char *path)
{
    transfer->received = 0;
    transfer->file = fopen(path, "wbe");

    CURLcode code = transfer->file ? curl_easy_perform(curl) : CURLE_WRITE_ERROR;
    if (transfer->file && fclose(transfer->file) != 0)
        code = CURLE_WRITE_ERROR;
    return code;
}

/* A server may answer with a page, such as one to log in on, and call that a success. */
static bool is_a_page(CURL *curl, const char *path)
{
    struct buffer start = {0};
    const char *type = NULL;
    long response = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response);
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
    if (type && starts_with(type, "text/html"))
        read_file(&start, path, PAGE_SIZE_LIMIT);

    const char *text = buffer_text(&start);
    bool found = response >= 300 || text[strspn(text, " \t\r\n")] == '<';
    buffer_free(&start);
    return found;
}

int download(const struct address *address, const char *path, struct job *job)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct transfer transfer = {.address = address, .job = job};

    pthread_once(&once, start_curl);
    CURL *curl = curl_easy_init();
    if (!curl)
        return fail("libcurl could not start.");

    configure(curl, &transfer);
    trust_users_certificates(curl);
    CURLcode code = attempt(curl, &transfer, path);
    for (int i = 1; i < ATTEMPTS && may_pass(curl, code) && !job_cancelled(job); i++) {
        usleep((useconds_t)(i * PAUSE_MICROSECONDS));
        code = attempt(curl, &transfer, path);
    }
    bool is_page = code == CURLE_OK && is_a_page(curl, path);
    curl_easy_cleanup(curl);

    if (transfer.received > FETCH_SIZE_LIMIT)
        return fail("%s is larger than %llu GiB. Fetch it yourself, and open the folder.",
                    address->url, FETCH_SIZE_LIMIT >> 30);
    if (code == CURLE_WRITE_ERROR)
        return fail("Cannot write %s. Free some space, or set XDG_CACHE_HOME to another disk.",
                    path);
    if (is_page)
        return fail("%s is a web page. Give the address of the raw file, or log in and fetch it "
                    "yourself.",
                    address->url);
    if (code != CURLE_OK)
        return fail("Cannot download %s: %s. Check the address and your connection.", address->url,
                    transfer.reason[0] ? transfer.reason : curl_easy_strerror(code));
    return 0;
}
