#pragma once

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <string>
#include <thread>

namespace reelmark::test {

// An HTTP server on loopback that answers each request with answer(request text).
class MockServer {
 public:
  explicit MockServer(std::function<std::string(const std::string&)> answer)
      : listener_(::socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(listener_, generic, length) != 0 || ::listen(listener_, 8) != 0 ||
        ::getsockname(listener_, generic, &length) != 0) {
      throw std::runtime_error("cannot listen on loopback");
    }
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this, answer = std::move(answer)] {
      for (int client = 0; (client = ::accept(listener_, nullptr, nullptr)) >= 0; ::close(client)) {
        const std::string response = answer(receive(client));
        ::send(client, response.data(), response.size(), MSG_NOSIGNAL);
      }
    });
  }
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  ~MockServer() {
    ::shutdown(listener_, SHUT_RDWR);
    thread_.join();
    ::close(listener_);
  }

  const std::string& url() const { return url_; }

  static std::string reply(int status, const std::string& headers = "", const std::string& body = "") {
    return fmt::format("HTTP/1.1 {} X\r\n{}Content-Length: {}\r\nConnection: close\r\n\r\n{}", status,
                       headers, body.size(), body);
  }

 private:
  static std::string receive(int client) {
    std::string request;
    std::array<char, 1024> buffer{};
    for (ssize_t got = 0;
         !request.ends_with("\r\n\r\n") && (got = ::read(client, buffer.data(), buffer.size())) > 0;) {
      request.append(buffer.data(), got);
    }
    return request;
  }

  int listener_;
  std::string url_;
  std::thread thread_;
};

}  // namespace reelmark::test
